"""Figures. They are drawn without pyplot, so they need no display and leave no global state."""
