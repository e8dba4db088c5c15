"""What the system tests share. `lab.Lab` is the way in."""
