{
  outputs = _: {
    value = throw "this option was removed";
  };
}
