package main

import (
	"fmt"
	"slices"
	"strings"

	"github.com/getkin/kin-openapi/openapi3"
)

// direction decides whom a schema's "required" binds: the caller, or the worker.
type direction int

const (
	request direction = iota
	response
)

// addSchema describes a JSON value. The schemas that enclose it are passed down, since one may contain itself.
func (s surface) addSchema(value string, dir direction, ref *openapi3.SchemaRef, enclosing ...*openapi3.Schema) {
	if ref == nil || ref.Value == nil || slices.Contains(enclosing, ref.Value) {
		return
	}
	schema := ref.Value
	if schema.Type != nil {
		s.offer(value, "is of type "+strings.Join(schema.Type.Slice(), " or "))
	}
	if schema.Default != nil {
		s.offer(value, fmt.Sprint("defaults to ", schema.Default))
	}
	for _, choice := range schema.Enum {
		s.offer(value, fmt.Sprint("may be ", choice))
	}
	if dir == request && len(schema.Enum) > 0 {
		s.demand(value, "must be one of a list")
	}

	enclosing = append(slices.Clone(enclosing), schema)
	for name, property := range schema.Properties {
		s.addSchema(s.offer(value, "."+name), dir, property, enclosing...)
	}
	if schema.Items != nil {
		s.addSchema(s.offer(value, "[]"), dir, schema.Items, enclosing...)
	}
	for _, name := range schema.Required {
		if dir == request {
			s.demand(value, "requires ."+name)
		} else {
			s.offer(value+" ."+name, "is always present")
		}
	}
}
