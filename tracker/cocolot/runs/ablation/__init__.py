"""The paper's ablations, for any two members and any verifier."""
