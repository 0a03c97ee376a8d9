package differential_test

import (
	"encoding/json"
	"fmt"
	"maps"
	"path"
	"slices"
	"strconv"
	"strings"

	"genie/internal/testbed"
)

// project is a generated flake.
type project struct {
	files        testbed.Files
	subdir       string
	declarations []string
	formals      []string
	// inputs are the paths, such as "a" and "a/b", of the inputs that are flakes.
	inputs []string
}

func (p *project) declare(format string, args ...any) {
	p.declarations = append(p.declarations, fmt.Sprintf(format, args...))
}

func (p *project) write() {
	p.files = join(p.files, under(p.subdir, flake(strings.Join(p.declarations, "\n"), p.formals...)))
}

// project makes a flake with up to that many inputs, each of which may have fewer.
func (g *generator) project(name string, most int) *project {
	p := &project{files: g.tree(name), subdir: pick(g, "", "", "", "", "nix", "a/b")}
	for range g.IntN(most + 1) {
		g.addInput(p, most/2)
	}
	if p.files[".gitmodules"] != "" && name == "root" && nixMinor >= 27 && g.oneIn(3) {
		p.declare("inputs.self.submodules = true;")
		g.excuse(selfSubmodulesOnForge)
		g.excuse(committedCheckout)
	}
	p.write()
	if len(p.declarations)+len(p.formals) > 0 {
		g.lock(name, p)
	}
	g.t.Logf("%s, in %q, takes %q and declares:\n%s", name, p.subdir, p.formals, strings.Join(p.declarations, "\n"))
	return p
}

func (g *generator) addInput(p *project, most int) {
	name := g.name(pick(g, "dep", "dep", "Dep_", "a-dep"))
	switch kind := g.IntN(12); {
	case kind < 2:
		p.declare("inputs.%s = { url = %q; flake = false; };", name, g.remote(name, g.tree(name)))
	case kind == 2 && nixMinor >= 26:
		url := g.serve(name+pick(g, ".json", ".tar.gz", ""), pick(g, "{}", "", "#!/bin/sh\n"))
		p.declare("inputs.%s = { url = %q; flake = false; };", name, "file+"+url)
	case kind == 3 && nixMinor >= 26: // before, an empty store cannot follow such a lock file
		g.addRelative(p, name+relativeMark, most)
	case kind == 4:
		g.addIndirect(p, name)
	case kind == 5 && len(p.inputs) > 0:
		p.declare("inputs.%s.follows = %q;", name, pick(g, p.inputs...))
	case kind == 6:
		g.moving("github.com/o/"+name, join(g.tree(name), flake("")))
		p.declare(`inputs.%s = { type = "github"; owner = "o"; repo = %[1]q; };`, name)
		p.inputs = append(p.inputs, name)
	default:
		child := g.project(name, most)
		p.declare("inputs.%s.url = %q;", name, withParameter(g.remote(name, child.files), "dir", child.subdir))
		g.adopt(p, name, child)
	}
}

// adopt notes a new input, and may replace one of its own.
func (g *generator) adopt(p *project, name string, child *project) {
	if len(child.inputs) > 0 {
		g.excuseBefore(26, declaredOverride)
		own, _, _ := strings.Cut(pick(g, child.inputs...), "/")
		switch g.IntN(4) {
		case 0, 1:
			p.declare("inputs.%s.inputs.%s.follows = %q;", name, own, pick(g, append([]string{""}, p.inputs...)...))
			child.inputs = nil
		case 2:
			p.declare("inputs.%s.inputs.%s.url = %q;", name, own, g.replacement())
			child.inputs = []string{own}
		}
	}
	p.inputs = append(p.inputs, name)
	for _, own := range child.inputs {
		p.inputs = append(p.inputs, name+"/"+own)
	}
}

// replacement is a reference to a new flake.
func (g *generator) replacement() string {
	name := g.name("other")
	other := g.project(name, 1)
	return withParameter(g.remote(name, other.files), "dir", other.subdir)
}

// relativeMark ends the name of an input at a relative path.
const relativeMark = "-here"

func (g *generator) addRelative(p *project, name string, most int) {
	child := &project{}
	for range g.IntN(most + 1) {
		g.addInput(child, 0)
	}
	child.write()
	g.t.Logf("%s takes %q and declares:\n%s", name, child.formals, strings.Join(child.declarations, "\n"))
	p.files = join(p.files, under(path.Join(p.subdir, name), child.files))
	url := pick(g, strconv.Quote("path:./"+name), strconv.Quote("path:"+name), strconv.Quote("./"+name), "./"+name)
	p.declare("inputs.%s.url = %s;", name, url)
	g.adopt(p, name, child)
}

func (g *generator) addIndirect(p *project, name string) {
	r := g.moving("github.com/registry/"+name, join(g.tree(name), flake("")))
	r.branch("refs/heads/stable")
	g.registry[name] = "github:registry/" + name + pick(g, "", "/stable")
	if g.oneIn(2) {
		p.formals = append(p.formals, name)
	} else {
		p.declare("inputs.%s.url = %q;", name, pick(g, "", "flake:")+name+pick(g, "", "/main", "/"+r.head))
	}
	p.inputs = append(p.inputs, name)
}

// lock gives a project no lock file, Nix's own, or one that is no longer that.
func (g *generator) lock(name string, p *project) {
	state := pick(g, "missing", "missing", "fresh", "fresh", "fresh", "old", "short", "long", "changed", "edited")
	g.t.Logf("%s's lock file is %s", name, state)
	if state == "missing" {
		return
	}
	declared := slices.Clone(p.declarations)
	if state == "long" || state == "changed" {
		p.declare("inputs.extra.url = %q;", g.replacement())
		p.write()
	}
	for file, text := range g.locked(p.files, p.subdir) {
		switch state {
		case "old":
			text = strings.Replace(text, `"version": 7`, `"version": `+pick(g, "5", "6"), 1)
		case "edited":
			text = g.edit(text)
		}
		p.files[file] = text
	}
	p.declarations = declared
	switch state {
	case "short":
		g.addInput(p, 0)
	case "changed":
		p.declare("inputs.extra.url = %q;", g.replacement())
	}
	p.write()
}

// edit drops or falsifies an attribute of one locked input.
func (g *generator) edit(text string) string {
	type object = map[string]json.RawMessage
	var lock struct {
		Nodes   map[string]object `json:"nodes"`
		Root    string            `json:"root"`
		Version int               `json:"version"`
	}
	testbed.Check(g.t, json.Unmarshal([]byte(text), &lock))
	names := slices.DeleteFunc(slices.Sorted(maps.Keys(lock.Nodes)), func(n string) bool { return n == lock.Root })
	if len(names) == 0 {
		return text
	}
	name := pick(g, names...)
	var locked object
	testbed.Check(g.t, json.Unmarshal(lock.Nodes[name]["locked"], &locked))
	change := pick(g, [2]string{"narHash"}, [2]string{"narHash"}, [2]string{"lastModified"}, [2]string{"revCount"},
		[2]string{"narHash", strconv.Quote(wrongHash)}, [2]string{"lastModified", "5"}, [2]string{"revCount", "99"})
	attribute, value := change[0], change[1]
	if value == "" {
		delete(locked, attribute)
	} else if locked[attribute] != nil {
		locked[attribute] = json.RawMessage(value)
	}
	g.excuseBefore(34, hashlessEntry)
	if attribute == "lastModified" {
		g.excuse(misdatedEntry)
	}
	g.t.Logf("the locked %s of %s becomes %q", attribute, name, value)
	var err error
	lock.Nodes[name]["locked"], err = json.Marshal(locked)
	testbed.Check(g.t, err)
	edited, err := json.Marshal(lock)
	testbed.Check(g.t, err)
	return string(edited)
}

const wrongHash = "sha256-AAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAA="
