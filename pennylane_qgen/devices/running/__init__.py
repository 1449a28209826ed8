"""The one runner, through which every tape passes."""
