{
  outputs = _: {
    value = builtins.readFile (builtins.fetchurl {
      url = "https://@DENIED@/";
      name = "greeting";
      sha256 = "@SHA256@";
    });
  };
}
