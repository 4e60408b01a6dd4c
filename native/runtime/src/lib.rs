//! Passes, plans, the executor and sessions.
