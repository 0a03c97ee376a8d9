{
  nixConfig = {
    allow-import-from-derivation = true;
    substituters = [ "http://@DENIED@" ];
  };
  outputs = _: {
    value = import (derivation {
      name = "probe";
      system = "@SYSTEM@";
      builder = "/bin/sh";
      args = [ "-c" "echo 42 > $out" ];
    });
  };
}
