{
  outputs = _: {
    value = builtins.readFile (builtins.fetchurl {
      url = "http://@ALLOWED@/redirect";
      name = "greeting";
      sha256 = "@SHA256@";
    });
  };
}
