"""How far a judge can be trusted: agreement with people, and scores corrected for its errors."""
