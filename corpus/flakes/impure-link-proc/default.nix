builtins.readFile ./link
