//! Names the TCP congestion control behind each flow in a packet capture.
