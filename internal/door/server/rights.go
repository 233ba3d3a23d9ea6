package server

import (
	"encoding/json"
	"net/http"
	"slices"

	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/morrow/morrow/internal/api/auth"
)

// serveRights lists the calls that the caller's token may make about a topic, and that the node takes. It asks the calls' own policies.
func (s *Server) serveRights(w http.ResponseWriter, r *http.Request) {
	grant, topic := auth.FromContext(r.Context()), r.URL.Query().Get("topic")
	calls, passive := []string{}, s.Passive != nil && s.Passive() != nil
	for path, p := range s.procedures {
		request := p.input.New()
		if field := request.Descriptor().Fields().ByName("topic"); field != nil {
			request.Set(field, protoreflect.ValueOfString(topic))
		}
		if p.right(grant, request.Interface()) == nil && (p.passive || !passive) {
			calls = append(calls, path)
		}
	}
	slices.Sort(calls)
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("Cache-Control", "no-store")
	_ = json.NewEncoder(w).Encode(map[string][]string{"calls": calls}) // fails only if the caller is gone
}
