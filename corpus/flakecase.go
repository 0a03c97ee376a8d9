package corpus

import (
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2"

	"genie/app/config"
	"genie/eval"
	"genie/threads"
)

// flakeCase is one request and what must become of it; flakes/README.md describes the keys.
type flakeCase struct {
	Kind      string            `toml:"kind"`
	About     string            `toml:"about"`
	Attr      string            `toml:"attr"`
	Expr      string            `toml:"expr"`
	File      string            `toml:"file"`
	Module    string            `toml:"module"`
	Files     map[string]string `toml:"files"`
	Overrides map[string]string `toml:"overrides"`
	Features  []string          `toml:"features"`
	Trusted   bool              `toml:"trusted"`
	Memory    config.Size       `toml:"memory"`
	Timeout   config.Duration   `toml:"timeout"`
	Links     map[string]string `toml:"links"`
	Expect    expectation       `toml:"expect"`

	name string
	dir  string // where its folder is laid out, if it has one
}

type expectation struct {
	LimitHit eval.Verdict `toml:"limit_hit"`
	Fails    bool         `toml:"fails"`
	Value    string       `toml:"value"`
	Stderr   string       `toml:"stderr"`
	Warning  string       `toml:"warning"`
	Denied   []string     `toml:"denied"`
	Locked   []string     `toml:"locked"`
	Refused  string       `toml:"refused"`
}

// isRefusal reports whether err is the refusal that is expected.
func (e expectation) isRefusal(err error) bool {
	return e.Refused != "" && err != nil && strings.Contains(err.Error(), e.Refused)
}

func (c flakeCase) isImpure() bool { return c.Expr != "" || c.File != "" || c.Module != "" }

// request reads the case as a launch's arguments are read.
func (c flakeCase) request(registry eval.Registry) (eval.Request, error) {
	req, err := registry.Request(eval.Arguments{
		Attr: c.Attr, Expr: c.Expr, File: c.File, Module: c.Module,
		Files: c.Files, Overrides: c.Overrides, Features: c.Features,
	})
	if err != nil {
		return eval.Request{}, err
	}
	req.Source.Dir = c.dir
	req.SenderTier, req.Trusted = threads.Trusted, c.Trusted
	req.MemoryMax, req.Timeout = c.Memory.Bytes, c.Timeout.Value
	return req, nil
}

// cases are all of them, by name, with their placeholders filled in.
func (s *stage) cases() ([]flakeCase, error) {
	entries, err := fs.ReadDir(files, "flakes")
	if err != nil {
		return nil, err
	}
	var all []flakeCase
	for _, entry := range entries {
		var found []flakeCase
		switch {
		case entry.IsDir():
			found = make([]flakeCase, 1)
			found[0], err = s.folderCase(entry.Name())
		case path.Ext(entry.Name()) == ".toml":
			found, err = s.listedCases(entry.Name())
		}
		if err != nil {
			return nil, fmt.Errorf("%s: %w", entry.Name(), err)
		}
		all = append(all, found...)
	}
	slices.SortFunc(all, func(a, b flakeCase) int { return strings.Compare(a.name, b.name) })
	return all, nil
}

// listedCases reads a file of cases that need no folder.
func (s *stage) listedCases(file string) ([]flakeCase, error) {
	text, err := s.filled(path.Join("flakes", file))
	if err != nil {
		return nil, err
	}
	var byName map[string]flakeCase
	if err := toml.NewDecoder(strings.NewReader(text)).DisallowUnknownFields().Decode(&byName); err != nil {
		return nil, err
	}
	var cases []flakeCase
	for name, c := range byName {
		c.name = strings.TrimSuffix(file, ".toml") + "/" + name
		cases = append(cases, c)
	}
	return cases, nil
}

// folderCase lays a case's folder out on the stage.
func (s *stage) folderCase(name string) (flakeCase, error) {
	c := flakeCase{name: name, dir: filepath.Join(s.dir, "cases", name)}
	top := path.Join("flakes", name)
	texts := map[string]string{}
	err := fs.WalkDir(files, top, func(file string, d fs.DirEntry, err error) error {
		if err != nil || d.IsDir() {
			return err
		}
		texts[strings.TrimPrefix(file, top+"/")], err = s.filled(file)
		return err
	})
	if err != nil {
		return c, err
	}
	if err := toml.NewDecoder(strings.NewReader(texts["case.toml"])).DisallowUnknownFields().Decode(&c); err != nil {
		return c, err
	}
	delete(texts, "case.toml")
	if err := writeFiles(c.dir, texts); err != nil {
		return c, err
	}
	for link, target := range c.Links {
		if err := os.Symlink(target, filepath.Join(c.dir, link)); err != nil {
			return c, err
		}
	}
	return c, nil
}

func (s *stage) filled(file string) (string, error) {
	data, err := fs.ReadFile(files, file)
	return strings.NewReplacer(s.placeholders...).Replace(string(data)), err
}
