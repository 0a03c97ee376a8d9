configuration: import <home-manager/modules> {
  inherit configuration;
  inherit (import ./scope.nix) pkgs;
}
