//! Makes labelled captures from a server of your own, over ssh.
