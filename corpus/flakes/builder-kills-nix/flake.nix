{
  outputs = _: {
    value = import (derivation {
      name = "probe";
      system = "@SYSTEM@";
      builder = "/bin/sh";
      args = [ "-c" "kill -9 $PPID" ];
    });
  };
}
