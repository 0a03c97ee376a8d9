package main

import (
	"slices"

	"github.com/getkin/kin-openapi/openapi3"
)

func (s surface) addRoutes(file string) error {
	doc, err := openapi3.NewLoader().LoadFromFile(file)
	if err != nil {
		return err
	}
	for path, item := range doc.Paths.Map() {
		for method, operation := range item.Operations() {
			route := s.offer("", method+" "+path)
			s.addRequest(route, slices.Concat(item.Parameters, operation.Parameters), operation.RequestBody)
			s.addResponses(route, operation.Responses)
		}
	}
	// OpenAPI 3.0 cannot describe the lines of a stream, so no route refers to this schema.
	if event := doc.Components.Schemas["TurnEvent"]; event != nil {
		s.addSchema(s.offer("", "TurnEvent"), response, event)
	}
	return nil
}

func (s surface) addRequest(route string, parameters openapi3.Parameters, body *openapi3.RequestBodyRef) {
	for _, ref := range parameters {
		name := ref.Value.In + " parameter " + ref.Value.Name
		s.addSchema(s.offer(route, name), request, ref.Value.Schema)
		if ref.Value.Required {
			s.demand(route, "requires the "+name)
		}
	}
	if body == nil {
		return
	}
	if body.Value.Required {
		s.demand(route, "requires a body")
	}
	for mediaType, content := range body.Value.Content {
		s.addSchema(s.offer(route, "request ("+mediaType+")"), request, content.Schema)
	}
}

func (s surface) addResponses(route string, responses *openapi3.Responses) {
	for status, ref := range responses.Map() {
		answer := s.offer(route, "response "+status)
		for header := range ref.Value.Headers {
			s.offer(answer, "header "+header)
		}
		for mediaType, content := range ref.Value.Content {
			s.addSchema(s.offer(answer, "("+mediaType+")"), response, content.Schema)
		}
	}
}
