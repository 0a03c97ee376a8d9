package main

import (
	"cmp"
	"io"
	"os"
	"path/filepath"
	"strings"

	"genie/app/cli"
	"genie/eval"
	"genie/internal/fault"
	"genie/internal/textfile"
)

const (
	stdinWord = "-"
	// stdinFile is the path in the source of what --file reads from stdin.
	stdinFile = "stdin.nix"
)

// sourceOfFile is for --file with no SOURCE: a file or folder on the host, or <name/path>.
func sourceOfFile(file string) (_ eval.Source, inSource string) {
	if strings.HasPrefix(file, "<") && strings.HasSuffix(file, ">") {
		name, rest, _ := strings.Cut(strings.Trim(file, "<>"), "/")
		return eval.Source{Name: name}, cmp.Or(rest, "default.nix")
	}
	if file == "" {
		return eval.Source{Dir: "."}, ""
	}
	if info, err := os.Stat(file); err == nil && info.IsDir() {
		return eval.Source{Dir: file}, "default.nix"
	}
	return eval.Source{Dir: filepath.Dir(file)}, filepath.Base(file)
}

// isNixFile tells a file from an attribute such as config.nix.
func isNixFile(word string) bool {
	info, err := os.Stat(word)
	return err == nil && !info.IsDir() && filepath.Ext(word) == ".nix"
}

// readFiles reads the words of --files. A FILE alone keeps its path, or its name if it is not below this folder.
func readFiles(words []string) (map[string]string, error) {
	files := map[string]string{}
	stdinTaken := false
	for _, word := range words {
		path, file, named := strings.Cut(word, "=")
		if !named {
			file = word
		}
		if !named && !filepath.IsLocal(word) {
			path = filepath.Base(word)
		}
		_, twice := files[path]
		switch {
		case path == "" || file == "":
			return nil, fault.BadRequest.Errorf("--files %q is neither FILE nor PATH=FILE", word)
		case twice || path == stdinWord:
			return nil, fault.BadRequest.Errorf("--files %s needs a path of its own; write PATH=%s", word, file)
		case file == stdinWord && stdinTaken:
			return nil, fault.BadRequest.Errorf("stdin can be read only once; name a file for the other -")
		}
		stdinTaken = stdinTaken || file == stdinWord
		text, err := readPasted(path, file)
		if err != nil {
			return nil, fault.BadRequest.Errorf("--files: %w; name each file, as FILE or PATH=FILE", err)
		}
		files[path] = text
	}
	return files, nil
}

// readPasted stops past the limit, which the request's check then names.
func readPasted(path, file string) (string, error) {
	in, err := cli.OpenInput(file)
	if err != nil {
		return "", err
	}
	defer in.Close()
	// Only Nix's own files are text for certain. Any other is data, whose first bytes may look like a byte-order mark.
	var content io.Reader = in
	if filepath.Ext(path) == ".nix" || filepath.Base(path) == "flake.lock" {
		content = textfile.Decode(in)
	}
	text, err := io.ReadAll(io.LimitReader(content, eval.MaxLaunchBytes))
	return string(text), err
}
