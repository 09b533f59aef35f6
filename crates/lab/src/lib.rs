//! Makes labelled TCP captures, in virtual time or from a server of your own.
