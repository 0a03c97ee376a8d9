{
  outputs = _: {
    value = throw "out of memory: Killed process 1 (nix), oom_kill 1, exit code 137";
  };
}
