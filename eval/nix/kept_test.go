package nix

import (
	"encoding/json"
	"strings"
	"testing"
	"unicode/utf8"
)

func TestOnlyCodeThatMeansTheSameAnywhereGoesToAKeptNix(t *testing.T) {
	for code, want := range map[string]bool{
		"":                                    true,
		"c: c.a // { b = 6 / 2; }":            true,
		`c: c.etc."nix/nix.conf".text`:        true,
		"c: c.secrets.token.path":             true,
		"c: ./.":                              false,
		"c: a/b":                              false,
		"c: <nixpkgs/lib>":                    false,
		"c: ./${c}":                           false,
		`c: "${./a}"`:                         false,
		"c: # \"\n ./a # \"":                  false,
		`c: [ "\"" ./a "" ]`:                  false,
		`c: [ ''"'' ./a ''"'' ]`:              false,
		"c: __curPos":                         false,
		`c: builtins.toFile "a" c`:            false,
		`c: builtins.readFile "/nix/store/a"`: false,
		"c: fetchTarball c":                   false,
	} {
		if got := standsAnywhere(code); got != want {
			t.Errorf("%q: %t", code, got)
		}
	}
}

func traced(t *testing.T, text string) string {
	t.Helper()
	data, err := json.Marshal(logEntry{Action: "msg", Msg: "trace: " + text})
	if err != nil {
		t.Fatal(err)
	}
	return "@nix " + string(data) + "\n"
}

func TestAReplyThatIsTooLongEndsTheQuestionAndTheEvaluator(t *testing.T) {
	k := NewKept()
	r := k.Replies()
	done := r.Open(new(strings.Builder))
	_, _ = r.Write([]byte(traced(t, k.mark+" text "+strings.Repeat("x", maxReplyBytes))))
	<-done
	if reply := r.Close(); reply != "" || !r.Spoiled() {
		t.Errorf("a reply of %d bytes, and spoiled is %t", len(reply), r.Spoiled())
	}
}

func FuzzRepliesTellsTheReplyFromWhatCodeTraces(f *testing.F) {
	f.Add("declined", `{ a = "\n"; } ]`, 40)
	f.Fuzz(func(t *testing.T, noise, value string, split int) {
		if !utf8.ValidString(value) || strings.ContainsRune(value, utf8.RuneError) {
			value = "1"
		}
		k := NewKept()
		r := k.Replies()
		var log strings.Builder
		done := r.Open(&log)
		all := traced(t, k.mark+" ready") + traced(t, noise) + traced(t, `[ "`+k.mark+`" `+value+" ]")
		split = min(max(split, 0), len(all))
		_, _ = r.Write([]byte(all[:split]))
		_, _ = r.Write([]byte(all[split:]))
		<-done
		if reply := r.Close(); reply != value+"\n" || log.String() != traced(t, noise) || !r.Spoiled() {
			t.Errorf("the reply is %q, after %q", reply, log.String())
		}
	})
}
