"""What the black-box tests share. It uses none of the project's own code."""
