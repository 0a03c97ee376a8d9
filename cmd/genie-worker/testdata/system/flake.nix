{
  outputs = _: {
    system = configuration: (import ./lib.nix).evalModules {
      pkgs = import ./packages.nix;
      modules = [ ./base.nix configuration ]
        ++ map (name: ./modules + "/${name}") (builtins.attrNames (builtins.readDir ./modules));
    };
  };
}
