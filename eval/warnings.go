package eval

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"genie/eval/nix"
	"genie/internal/printable"
)

var (
	disabledFeature = regexp.MustCompile(`experimental Nix feature '([\w-]{1,60})' is disabled`)
	readsSecret     = regexp.MustCompile(`access to absolute path '/run(/agenix|/secrets|')`)
	readsHost       = regexp.MustCompile(`access to absolute path '.*' is forbidden`)
	lacksName       = regexp.MustCompile(`file '([A-Za-z][\w-]{0,59})[^']*' was not found in the Nix search path`)
)

// warnings name what may set the value apart from the asker's own, and what would get further.
func warnings(p plan, ev evidence) []string {
	list := []string{} // never null in JSON
	for _, text := range sortedSet(ev.Warnings) {
		list = append(list, printable.Line(text))
	}
	if !ev.failed() && len(ev.Denied) > 0 {
		list = append(list, "Nix went on after it was refused access to "+refusedHosts(ev)+".")
	}
	if strings.Contains(ev.Stderr, "trace: "+nix.NothingStubbed) {
		list = append(list, "No secret was stubbed: the attribute must lead through a configuration, "+
			"as nixosConfigurations.NAME.config does.")
	}
	if advice := advise(p, ev); ev.failed() && advice != "" {
		list = append(list, advice)
	}
	return list
}

// advise is for a failure that comes of being in the sandbox, which the asker's machine would not have had.
func advise(p plan, ev evidence) string {
	message := nix.FinalError(ev.Stderr) + ev.FirstInValue.Message
	input := ev.lacked()
	feature := disabledFeature.FindStringSubmatch(message)
	name := lacksName.FindStringSubmatch(message)
	switch {
	case input.Needed && !input.wrongHash:
		return fmt.Sprintf("To do without the input %q, override it with stub or another source.", input.Input)
	case feature != nil:
		return "Nix wants the feature " + feature[1] + "; ask for it in features."
	case readsSecret.MatchString(message) && !p.Question.StubSecrets:
		return "If what was read is a secret of agenix or sops-nix, ask with secrets: stub."
	case readsHost.MatchString(message) && !p.Question.IsOfFlake():
		return "Only the source can be read; give the file in files, or a source that holds it, and use a relative path."
	case name != nil && !p.Question.IsOfFlake() && !slices.Contains(p.Names, name[1]):
		return "To say what <" + name[1] + "> is, give it in overrides."
	}
	return ""
}
