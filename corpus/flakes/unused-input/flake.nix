{
  inputs.dep.url = "git+http://@DENIED@/dep";
  outputs = { self, dep }: {
    value = 1;
  };
}
