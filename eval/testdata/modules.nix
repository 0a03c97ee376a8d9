# A module system with only what the tests need: imports, options with a default or an apply, and extendModules.
let
  inherit (builtins) concatMap foldl' head isAttrs isFunction isPath mapAttrs tail;

  merge = a: b:
    if isAttrs a && isAttrs b then a // mapAttrs (name: v: if a ? ${name} then merge a.${name} v else v) b else b;

  lib = rec {
    version = "test";
    mkOption = option: option // { _type = "option"; };
    optional = condition: x: if condition then [ x ] else [ ];
    hasAttrByPath = path: set: path == [ ] || set ? ${head path} && hasAttrByPath (tail path) set.${head path};
    setAttrByPath = path: x: if path == [ ] then x else { ${head path} = setAttrByPath (tail path) x; };

    evalModules = { modules, pkgs ? { } }:
      let
        load = module:
          let
            given = if isPath module then import module else module;
            set = if isFunction given then given { inherit config lib pkgs; } else given;
          in
          [ set ] ++ concatMap load (set.imports or [ ]);
        all = part: foldl' merge { } (map (m: m.${part} or { }) (concatMap load modules));
        options = all "options";
        config = settle options (all "config");
        settle = declared: defined: mapAttrs
          (name: o:
            if o ? _type then (o.apply or (x: x)) (defined.${name} or o.default) else settle o (defined.${name} or { }))
          declared;
      in
      {
        inherit config options pkgs;
        extendModules = more: evalModules { inherit pkgs; modules = modules ++ more.modules; };
      };
  };
in
lib
