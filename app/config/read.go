package config

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"os"
	"strings"

	"github.com/pelletier/go-toml/v2"

	"genie/internal/defaults"
	"genie/internal/fault"
	"genie/internal/textfile"
)

// MaxBytes limits the settings file.
const MaxBytes = 1 << 20

// Load reads the file at path over the defaults. An empty path gives the defaults.
func Load(path string) (Config, error) {
	if path == "" {
		return Default(), nil
	}
	data, err := textfile.ReadFile(path, MaxBytes)
	if _, unreadable := errors.AsType[*os.PathError](err); unreadable {
		return Config{}, fault.BadRequest.Errorf("settings: %w; check --config and GENIE_CONFIG", err)
	}
	if err != nil {
		return Config{}, fault.BadRequest.Errorf("settings in %s: %w", path, err)
	}
	c, err := Parse(data)
	if err != nil {
		return Config{}, fault.BadRequest.Errorf("settings in %s: %w", path, err)
	}
	c.File = path
	return c, nil
}

// Parse reads TOML over the defaults.
func Parse(data []byte) (Config, error) {
	c := Default()
	if err := toml.NewDecoder(bytes.NewReader(data)).DisallowUnknownFields().Decode(&c); err != nil {
		return c, explain(err, data)
	}
	// An inline table replaces the whole map, where any other form adds to it.
	registry := defaults.Registry()
	maps.Copy(registry, c.Eval.Registry)
	c.Eval.Registry = registry
	c.Isolation = strings.ToLower(c.Isolation)
	c.Gate.ApprovalPolicy = strings.ToLower(c.Gate.ApprovalPolicy)
	c.Gate.Sandbox = strings.ToLower(c.Gate.Sandbox)
	return c, c.check()
}

// pasted are the characters that look like TOML's syntax and are not.
const pasted = "\u00a0\u201c\u201d\u2018\u2019"

// explain gives the decoder's error with its line and key.
func explain(err error, data []byte) error {
	if unknown, ok := errors.AsType[*toml.StrictMissingError](err); ok {
		line, _ := unknown.Errors[0].Position()
		key := strings.Join(unknown.Errors[0].Key(), ".")
		return fmt.Errorf("line %d: there is no setting %q; docs/settings.md lists them", line, key)
	}
	bad, ok := errors.AsType[*toml.DecodeError](err)
	if !ok {
		return err
	}
	line, _ := bad.Position()
	lines := bytes.Split(data, []byte("\n"))
	why := strings.TrimPrefix(bad.Error(), "toml: ")
	// The library's words for a wrong type are about Go's structs.
	if kind, wrongType := strings.CutPrefix(why, "cannot decode TOML "); wrongType {
		why = "it cannot be a TOML " + strings.Fields(kind)[0] + "; docs/settings.md shows its form"
	} else if line <= len(lines) && bytes.ContainsAny(lines[line-1], pasted) {
		why += "; the line has a no-break space or a curly quote, as text copied from a page may, so type it again"
	}
	if key := strings.Join(bad.Key(), "."); key != "" {
		why = key + ": " + why
	}
	return fmt.Errorf("line %d: %s", line, why)
}
