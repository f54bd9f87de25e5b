"""The rivals of our agents: recurrent networks, SwiftTD and designed features."""
