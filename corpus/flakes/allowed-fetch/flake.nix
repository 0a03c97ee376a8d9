{
  outputs = _: {
    value = builtins.readFile (builtins.fetchurl {
      url = "http://@ALLOWED@/";
      name = "greeting";
      sha256 = "@SHA256@";
    });
  };
}
