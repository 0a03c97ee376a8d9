{
  outputs = _: {
    value = { answer = 6 * 7; systems = [ "aarch64-linux" ]; };
  };
}
