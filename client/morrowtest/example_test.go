package morrowtest_test

import (
	"context"
	"fmt"
	"time"

	"github.com/morrow/morrow/client"
	"github.com/morrow/morrow/client/morrowtest"
)

// A trial ends after 30 days, and the test does not wait for them.
func ExampleServer_Advance() {
	server, err := morrowtest.Start() // in a test: morrowtest.New(t)
	if err != nil {
		panic(err)
	}
	defer server.Close()
	c, ctx := server.Client, context.Background()

	const day = 24 * time.Hour
	if _, err := c.Schedule(ctx, "trials", client.NewMessage{Key: "customer-9", Delay: 30 * day}, nil); err != nil {
		panic(err)
	}
	for _, days := range []int{29, 1} {
		server.Advance(time.Duration(days) * day)
		due, err := c.Poll(ctx, "trials", nil)
		if err != nil {
			panic(err)
		}
		fmt.Println("trials that have ended:", len(due))
	}
	// Output:
	// trials that have ended: 0
	// trials that have ended: 1
}
