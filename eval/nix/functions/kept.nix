# Answers one question after another about a value, each as `nix eval` would, or declines to.
{ inbox, mark, most, ofFlake }:
root:
let
  inherit (builtins) all attrValues filter foldl' fromJSON functionArgs genList head isAttrs isFunction
    isList isPath map mapAttrs readFile seq toJSON trace tryEval;

  # Nix finds this in the store, and from then on lets it be read.
  folder = builtins.fetchTarball { url = "https://inbox.invalid"; sha256 = inbox; };

  declined = "${mark} declined";

  # Outside a flake, Nix calls a function that stands in the way of an attribute.
  called = if !ofFlake && isFunction root && functionArgs root != { } then root { } else root;

  # A list of the value, or of none if it is missing. Null where Nix would do more than look.
  select = names: foldl'
    (found: name:
      if found == null || found == [ ] then found
      else if !isAttrs (head found) || !ofFlake && head found ? __functor then null
      else if head found ? ${name} then [ (head found).${name} ]
      else [ ])
    [ (if names == [ ] then root else called) ]
    names;

  isDerivation = value: isAttrs value && value.type or null == "derivation";

  # Evaluates a value in the order of Nix's printer, and returns how many more parts it could have had.
  # That is 0 if it is too large or too deep, as one with a cycle is, or if it holds a derivation.
  walk = depth: left: value:
    if left == 0 || depth == 0 || isDerivation value then 0
    else if isAttrs value then foldl' (walk (depth - 1)) (left - 1) (attrValues value)
    else if isList value then foldl' (walk (depth - 1)) (left - 1) value
    else left - 1;

  # toJSON would copy a path to the store, and --json does not.
  withPathsAsText = value:
    if isPath value then toString value
    else if isList value then map withPathsAsText value
    else if !isAttrs value || value ? __toString then value
    else mapAttrs (_: withPathsAsText) value;

  isDrvPath = path:
    builtins.isString path && builtins.match "/nix/store/[0-9a-df-np-sv-z]{32}-[-+._?=[:alnum:]]+[.]drv" path != null;

  show = json: value:
    if json then "${mark} text ${toJSON (withPathsAsText value)}"
    else if isDerivation value then
      if isDrvPath (value.drvPath or null) then "${mark} text «derivation ${value.drvPath}»" else declined
    else if walk 100 100000 value > 0 then [ mark value ]
    else declined;

  answer = number:
    let
      question = fromJSON (readFile "${folder}/${number}.json");
      # Nix looks in every place, and takes the first that has the attribute.
      places = map select question.paths;
      found = filter (place: place != [ ]) places;
      value = head (head found);
    in
    if !all (place: place != null) places || found == [ ] then declined
    else seq value (show question.json (if question.apply then import "${folder}/${number}.nix" value else value));

  # Reading the gate waits for the worker.
  serve = _: n:
    let tried = tryEval (answer (toString n));
    in seq (readFile "${folder}/${toString n}") (trace (if tried.success then tried.value else declined) null);
in
seq folder (trace "${mark} ready" (foldl' serve null (genList (n: n) most)))
