"""Looking into a trained model's circuits, and letting classical stand-ins answer them."""
