package nodecmd

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/url"
	"os"
	"slices"
	"strings"
	"time"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracegrpc"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracehttp"
	"go.opentelemetry.io/otel/sdk/resource"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/trace"
	"golang.org/x/time/rate"

	"github.com/morrow/morrow/internal/base/version"
)

// flushPatience is how long a collector can delay a node's end.
const flushPatience = 2 * time.Second

// otlp is the part of the OTEL_* variables that the library leaves to its caller.
type otlp struct{ on, grpc, local bool }

func otlpFrom(getenv func(string) string) (otlp, error) {
	setting := func(name string) string {
		return cmp.Or(getenv("OTEL_EXPORTER_OTLP_TRACES_"+name), getenv("OTEL_EXPORTER_OTLP_"+name))
	}
	exporters, endpoint, protocol := strings.ToLower(getenv("OTEL_TRACES_EXPORTER")), setting("ENDPOINT"), setting("PROTOCOL")
	switch u, err := url.Parse(endpoint); {
	case strings.EqualFold(getenv("OTEL_SDK_DISABLED"), "true") || exporters == "none" || exporters == "" && endpoint == "":
		return otlp{}, nil
	case exporters != "" && !slices.Contains(strings.Split(exporters, ","), "otlp"):
		return otlp{}, fmt.Errorf("OTEL_TRACES_EXPORTER is %q, and a node has only otlp", exporters)
	case !slices.Contains([]string{"", "http/protobuf", "http/json", "grpc"}, protocol):
		return otlp{}, fmt.Errorf("OTEL_EXPORTER_OTLP_PROTOCOL is %q, and must be http/protobuf, http/json or grpc", protocol)
	case endpoint != "" && (err != nil || u.Host == "" || u.Scheme != "http" && u.Scheme != "https"):
		return otlp{}, errors.New("OTEL_EXPORTER_OTLP_ENDPOINT must be a URL such as http://collector:4318")
	}
	return otlp{on: true, grpc: protocol == "grpc", local: endpoint == ""}, nil
}

// client reads the other variables itself. Its default endpoint has TLS, and the standard's has none.
func (o otlp) client() otlptrace.Client {
	switch {
	case o.grpc && o.local:
		return otlptracegrpc.NewClient(otlptracegrpc.WithInsecure())
	case o.grpc:
		return otlptracegrpc.NewClient()
	case o.local:
		return otlptracehttp.NewClient(otlptracehttp.WithInsecure())
	}
	return otlptracehttp.NewClient()
}

// startTracing gives no tracer unless the OTEL_* variables ask for one. A platform may set them
// for every program, so wrong ones are logged and stop no node.
func startTracing(nodeID string, log *slog.Logger) (_ trace.Tracer, stop func()) {
	settings, err := otlpFrom(os.Getenv)
	var provider *sdktrace.TracerProvider
	if settings.on {
		seldom := &rate.Sometimes{Interval: time.Minute}
		otel.SetErrorHandler(otel.ErrorHandlerFunc(func(err error) { seldom.Do(func() { log.Warn("tracing has failed", "error", err) }) }))
		provider, err = newProvider(settings.client(), nodeID)
	}
	if err != nil {
		log.Warn("tracing is off", "reason", err)
	}
	if provider == nil {
		return nil, func() {}
	}
	log.Info("tracing is on")
	return provider.Tracer("morrow"), func() {
		ctx, cancel := context.WithTimeout(context.Background(), flushPatience)
		defer cancel()
		if err := provider.Shutdown(ctx); err != nil {
			log.Warn("the last spans were not exported", "error", err)
		}
	}
}

// newProvider exports in the background, and drops spans once its queue is full.
func newProvider(client otlptrace.Client, nodeID string) (*sdktrace.TracerProvider, error) {
	hostname, _ := os.Hostname() // without one, spans do not say which node they are from
	self, err := resource.New(context.Background(), resource.WithTelemetrySDK(), resource.WithAttributes(
		attribute.String("service.name", "morrow"),
		attribute.String("service.version", version.String()),
		attribute.String("service.instance.id", cmp.Or(nodeID, hostname)),
	), resource.WithFromEnv())
	if err != nil {
		return nil, err
	}
	exporter, err := otlptrace.New(context.Background(), client)
	if err != nil {
		return nil, err
	}
	return sdktrace.NewTracerProvider(sdktrace.WithBatcher(exporter), sdktrace.WithResource(self)), nil
}
