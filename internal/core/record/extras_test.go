package record

import (
	"slices"
	"testing"

	"pgregory.net/rapid"

	logv1 "github.com/morrow/morrow/proto/morrow/log/v1"
)

func TestTagsAreThoseOfTheExtrasWhateverElseTheBodyHas(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		extras := &logv1.Extras{Tags: rapid.SliceOfN(rapid.StringN(1, -1, 256), 0, 8).Draw(t, "tags"), ScheduledFor: rapid.Int64().Draw(t, "scheduledFor")}
		if rapid.Bool().Draw(t, "repeats") {
			extras.Series = &logv1.Series{Cron: "@daily"}
		}
		content := Content{Key: rapid.SampledFrom([]string{"", "ten bytes."}).Draw(t, "key"), Extras: extras}
		var got []string
		for tag := range Body(content.Append(nil)).Tags {
			got = append(got, string(tag))
		}
		if !slices.Equal(got, extras.Tags) {
			t.Fatalf("got %q, want %q", got, extras.Tags)
		}
	})
}
