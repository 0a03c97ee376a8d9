configuration: import <nix-darwin> {
  inherit configuration;
  inherit (import ./scope.nix) lib;
}
