"""The one trainer that every entry point shares."""
