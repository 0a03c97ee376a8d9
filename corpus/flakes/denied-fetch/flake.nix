{
  outputs = _: {
    value = builtins.readFile (builtins.fetchurl {
      url = "http://@DENIED@/";
      name = "greeting";
      sha256 = "@SHA256@";
    });
  };
}
