# A module system for the benchmarks, with the parts that make the real one costly: types, priorities and conditions.
let
  inherit (builtins) all attrNames attrValues concatLists concatMap concatStringsSep filter foldl' head isAttrs
    isBool isFunction isInt isList isPath isString mapAttrs zipAttrsWith;

  wrapped = type: value: isAttrs value && value._type or null == type;

  # The definitions for which every condition holds, each with its priority.
  discharge = priority: value:
    if wrapped "merge" value then concatMap (discharge priority) value.contents
    else if wrapped "if" value then (if value.condition then discharge priority value.content else [ ])
    else if wrapped "override" value then discharge value.priority value.content
    else [{ inherit priority value; }];

  # Moves conditions from a set to its members, so that no condition is evaluated before a member is.
  pushDown = value:
    if wrapped "merge" value then concatMap pushDown value.contents
    else if wrapped "if" value then map (mapAttrs (_: lib.mkIf value.condition)) (pushDown value.content)
    else [ value ];

  settle = name: type: values:
    let
      given = concatMap (discharge 100) values;
      best = foldl' (least: d: if d.priority < least then d.priority else least) 9999 given;
      winners = map (d: d.value) (filter (d: d.priority == best) given);
    in
    if winners == [ ] then throw "The option ${name} has no value."
    else if !all type.check winners then throw "A definition of ${name} has the wrong type."
    else type.merge name winners;

  # The options below a name, from the modules' declarations and definitions there.
  below = prefix: declared: defined:
    let definitions = zipAttrsWith (_: values: values) (concatMap pushDown defined);
    in zipAttrsWith
      (name: declarations:
        let
          option = head declarations;
          values = definitions.${name} or [ ];
          default = lib.optional (option ? default) (lib.mkOverride 1500 option.default);
        in
        if wrapped "option" option then settle (prefix + name) option.type (default ++ values)
        else below "${prefix}${name}." declarations values)
      declared;

  one = check: {
    inherit check;
    merge = name: values: if all (v: v == head values) values then head values else throw "${name} conflicts.";
  };

  lib = {
    optional = condition: x: if condition then [ x ] else [ ];
    mapAttrsToList = f: set: attrValues (mapAttrs f set);
    mkOption = option: option // { _type = "option"; };
    mkIf = condition: content: { _type = "if"; inherit condition content; };
    mkMerge = contents: { _type = "merge"; inherit contents; };
    mkOverride = priority: content: { _type = "override"; inherit priority content; };
    mkDefault = lib.mkOverride 1000;

    types = {
      bool = one isBool;
      int = one isInt;
      str = one isString;
      package = { check = value: value.type or null == "derivation"; merge = _: head; };
      lines = { check = isString; merge = _: concatStringsSep "\n"; };
      listOf = type: {
        check = isList;
        merge = name: lists: map (value: settle name type [ value ]) (concatLists lists);
      };
      attrsOf = type: {
        check = isAttrs;
        merge = name: sets:
          let members = zipAttrsWith (_: values: values) sets;
          in mapAttrs (member: settle "${name}.${member}" type)
            (removeAttrs members (filter (m: concatMap (discharge 100) members.${m} == [ ]) (attrNames members)));
      };
      submodule = module: {
        check = isAttrs;
        merge = _: sets: (lib.evalModules { modules = [ module ] ++ map (config: { inherit config; }) sets; }).config;
      };
    };

    evalModules = { modules, pkgs ? { } }:
      let
        load = module:
          let given = if isPath module then import module else module;
          in if isFunction given then given { inherit config lib pkgs; } else given;
        loaded = map load modules;
        config = below "" (map (m: m.options or { }) loaded) (map (m: m.config or { }) loaded);
      in
      { inherit config pkgs; };
  };
in
lib
