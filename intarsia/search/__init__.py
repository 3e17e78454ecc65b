"""What a search is made of: the modes, their candidate views and blends, and the registry that lists them."""
