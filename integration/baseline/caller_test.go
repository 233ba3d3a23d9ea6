package baseline

import (
	"bytes"
	"context"
	"encoding/json"
	"io"
	"net/http"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protodesc"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"
	"google.golang.org/protobuf/types/descriptorpb"
	"google.golang.org/protobuf/types/dynamicpb"

	"github.com/morrow/morrow/integration/rig/testcluster"
)

// unsettled fields are opaque, estimates, or depend on the moment of the call.
var unsettled = map[string][]protoreflect.Name{
	"GetTopicResponse": {"loaded_messages", "cold_bytes"},
	"Bucket":           {"id", "segments", "size_bytes", "node", "cold"},
	"TopicSummary":     {"overdue"},
	"Message":          {"receipt"},
	"PushStatus":       {"errors"},
}

// caller calls a lone node as a program of some release would: it knows that release's fields, and ignores any other.
type caller struct {
	*testcluster.Test
	t      *testing.T
	node   *testcluster.Node
	protos *protoregistry.Files
	store  string // the folder of its object store
	// restored is set if the node is a new cluster, made from a backup.
	restored bool
}

// newCaller does not start the node.
func newCaller(t *testing.T, image string, flags ...string) *caller {
	content, err := os.ReadFile(image)
	check(t, err)
	var files descriptorpb.FileDescriptorSet
	check(t, proto.Unmarshal(content, &files))
	protos, err := protodesc.NewFiles(&files)
	check(t, err)
	store := t.TempDir()
	c := testcluster.NewStopped(t, testcluster.Options{Flags: append(flags, "--object-store", "file://"+store)})
	return &caller{Test: c, t: t, node: c.Nodes()[0], protos: protos, store: store}
}

// setClock moves the node's clock, which then runs on.
func (c *caller) setClock(now time.Time) {
	c.t.Helper()
	c.SetFaults(c.node, testcluster.Faults{ClockOffset: time.Until(now)})
}

func (c *caller) method(name string) protoreflect.MethodDescriptor {
	c.t.Helper()
	found, err := c.protos.FindDescriptorByName(protoreflect.FullName("morrow.v1.QueueService." + name))
	if err != nil {
		found, err = c.protos.FindDescriptorByName(protoreflect.FullName("morrow.v1.AdminService." + name))
	}
	check(c.t, err)
	return found.(protoreflect.MethodDescriptor)
}

// post makes a call in JSON. It returns the response, or the code of a refusal with its body.
func (c *caller) post(name, body string) (response []byte, code string) {
	c.t.Helper()
	ctx, cancel := context.WithTimeout(c.t.Context(), testcluster.Patience)
	defer cancel()
	url := c.node.URL() + "/" + string(c.method(name).Parent().FullName()) + "/" + name
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, url, strings.NewReader(body))
	check(c.t, err)
	request.Header.Set("Content-Type", "application/json")
	reply, err := c.node.HTTP().Do(request)
	check(c.t, err)
	defer reply.Body.Close()
	response, err = io.ReadAll(reply.Body)
	check(c.t, err)
	if reply.StatusCode == http.StatusOK {
		return response, ""
	}
	var refusal struct{ Code string }
	check(c.t, json.Unmarshal(response, &refusal))
	return response, refusal.Code
}

// must is post for a call that may not be refused.
func (c *caller) must(name, body string) []byte {
	c.t.Helper()
	response, code := c.post(name, body)
	if code != "" {
		c.t.Fatalf("%s %.300s: %s", name, body, response)
	}
	return response
}

// settle keeps the known fields of a response that every later version must repeat.
func (c *caller) settle(name string, response []byte) proto.Message {
	c.t.Helper()
	message := dynamicpb.NewMessage(c.method(name).Output())
	check(c.t, protojson.UnmarshalOptions{DiscardUnknown: true}.Unmarshal(response, message))
	// A lease that was just granted ends at a time that depends on the moment.
	clearUnsettled(message, name == "Poll")
	if field := message.Descriptor().Fields().ByName("incarnation"); field != nil && c.restored {
		message.Clear(field)
	}
	return message
}

func clearUnsettled(message protoreflect.Message, newLeases bool) {
	message.Range(func(field protoreflect.FieldDescriptor, value protoreflect.Value) bool {
		switch {
		case slices.Contains(unsettled[string(message.Descriptor().Name())], field.Name()), newLeases && field.Name() == "lease_expires_at":
			message.Clear(field)
		case field.Message() == nil || field.IsMap():
		case field.IsList():
			for i := range value.List().Len() {
				clearUnsettled(value.List().Get(i).Message(), newLeases)
			}
		default:
			clearUnsettled(value.Message(), newLeases)
		}
		return true
	})
}

func (c *caller) toJSON(message proto.Message) json.RawMessage {
	c.t.Helper()
	text, err := protojson.Marshal(message)
	check(c.t, err)
	var compact bytes.Buffer
	check(c.t, json.Compact(&compact, text))
	return compact.Bytes()
}
