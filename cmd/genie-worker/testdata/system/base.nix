# The options to which every service adds, and the system that is made of them.
{ config, lib, pkgs }:
let
  inherit (lib) mkOption types;
  unit.options = {
    script = mkOption { type = types.lines; };
    path = mkOption { type = types.listOf types.package; default = [ ]; };
    after = mkOption { type = types.listOf types.str; default = [ ]; };
  };
  user.options.uid = mkOption { type = types.int; };
  built = mkOption { type = types.package; };
in
{
  options = {
    networking.hostName = mkOption { type = types.str; default = "localhost"; };
    networking.ports = mkOption { type = types.listOf types.int; default = [ ]; };
    environment.packages = mkOption { type = types.listOf types.package; default = [ ]; };
    environment.etc = mkOption { type = types.attrsOf types.lines; default = { }; };
    users = mkOption { type = types.attrsOf (types.submodule user); default = { }; };
    units = mkOption { type = types.attrsOf (types.submodule unit); default = { }; };
    system = { etc = built; path = built; toplevel = built; };
  };
  config.system = {
    path = pkgs.mkDerivation { name = "system-path"; paths = config.environment.packages; };
    etc = pkgs.mkDerivation {
      name = "etc";
      files = lib.mapAttrsToList pkgs.writeText config.environment.etc;
      units = lib.mapAttrsToList (name: u: pkgs.writeText "${name}.service" (builtins.toJSON u)) config.units;
    };
    toplevel = pkgs.mkDerivation {
      name = "system-${config.networking.hostName}";
      inherit (config.system) etc path;
      inherit (config.networking) ports;
      users = builtins.toJSON config.users;
    };
  };
}
