package nodecmd

import (
	"fmt"
	"strings"
	"testing"
)

func TestOnlyTheStandardVariablesTurnTracingOn(t *testing.T) {
	const endpoint = "EXPORTER_OTLP_ENDPOINT=http://collector.example:4318 "
	for _, c := range []struct {
		variables string
		want      otlp
		complaint string
	}{
		{"", otlp{}, ""},
		{"SERVICE_NAME=timers EXPORTER_OTLP_METRICS_ENDPOINT=http://collector.example", otlp{}, ""},
		{endpoint + "SDK_DISABLED=TRUE", otlp{}, ""},
		{endpoint + "TRACES_EXPORTER=none", otlp{}, ""},
		{endpoint, otlp{on: true}, ""},
		{"TRACES_EXPORTER=console,otlp", otlp{on: true, local: true}, ""},
		{endpoint + "EXPORTER_OTLP_PROTOCOL=http/json EXPORTER_OTLP_TRACES_PROTOCOL=grpc", otlp{on: true, grpc: true}, ""},
		{endpoint + "TRACES_EXPORTER=zipkin", otlp{}, "only otlp"},
		{endpoint + "EXPORTER_OTLP_PROTOCOL=thrift", otlp{}, "http/protobuf"},
		{endpoint + "EXPORTER_OTLP_TRACES_ENDPOINT=collector.example:4318", otlp{}, "must be a URL"},
	} {
		env := map[string]string{}
		for variable := range strings.FieldsSeq(c.variables) {
			name, value, _ := strings.Cut(variable, "=")
			env["OTEL_"+name] = value
		}
		got, err := otlpFrom(func(name string) string { return env[name] })
		if got != c.want || (err == nil) != (c.complaint == "") || !strings.Contains(fmt.Sprint(err), c.complaint) {
			t.Errorf("%s: got %+v, %v", c.variables, got, err)
		}
	}
}
