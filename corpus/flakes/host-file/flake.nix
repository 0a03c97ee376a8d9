{
  outputs = _: {
    value = builtins.readFile "@SECRET_FILE@";
  };
}
