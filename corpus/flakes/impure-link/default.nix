builtins.readFile ./link/secret
