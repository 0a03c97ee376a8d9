{
  outputs = _: {
    value = throw "unable to download 'http://@DENIED@/': HTTP error 403: egress to @DENIED@ is denied";
  };
}
