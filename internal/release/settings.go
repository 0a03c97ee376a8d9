package main

import (
	"context"
	"errors"
	"go/importer"
	"go/token"
	"go/types"
	"io"
	"os"
	"reflect"
	"strings"
)

// addSettings reads the keys from the tags of config.Config, as the compiler exports them.
func (s surface) addSettings(ctx context.Context, tree string) error {
	const path = "genie/app/config"
	exportFile, err := output(ctx, "go", "list", "-C", tree, "-export", "-f", "{{.Export}}", path)
	if err != nil {
		return err
	}
	open := func(string) (io.ReadCloser, error) { return os.Open(strings.TrimSpace(exportFile)) }
	pkg, err := importer.ForCompiler(token.NewFileSet(), "gc", open).Import(path)
	if err != nil {
		return err
	}
	config := pkg.Scope().Lookup("Config")
	if config == nil {
		return errors.New(path + " has no Config")
	}
	s.addKeys(s.offer("", "setting"), config.Type())
	return nil
}

func (s surface) addKeys(table string, t types.Type) {
	fields, ok := t.Underlying().(*types.Struct)
	if !ok {
		return
	}
	for i := range fields.NumFields() {
		key, _, _ := strings.Cut(reflect.StructTag(fields.Tag(i)).Get("toml"), ",")
		if key != "" && key != "-" {
			s.addKeys(s.offer(table, "."+key), fields.Field(i).Type())
		}
	}
}
