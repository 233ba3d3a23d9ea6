package shipping

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"github.com/morrow/morrow/cluster"
	"github.com/morrow/morrow/internal/base/pause"
	"github.com/morrow/morrow/internal/host"
	"github.com/morrow/morrow/internal/host/datadir"
	"github.com/morrow/morrow/internal/storage/shipment"
)

// followEvery is the pause between two looks at the heads.
const followEvery = 250 * time.Millisecond

// Prepare checks a data folder against the flags --standby and --source, and makes an empty one a standby's if they ask for that.
func Prepare(folder *datadir.Folder, standby bool, source string) error {
	switch id := folder.Identity(); {
	case !standby && id.Standby:
		return fmt.Errorf("the data folder %s is that of a standby, or of a restore that was cut short: start it with --standby, or empty it", folder.Path())
	case !standby:
		return nil
	case id.Source != "" && source != "" && source != id.Source:
		return fmt.Errorf("--source is %s, but the data folder %s is from cluster %s: give an empty folder", source, folder.Path(), id.Source)
	case id.Standby, id.Promoted && id.FencedBy == "":
		return nil // one that was promoted may keep the flag
	}
	if err := folder.StandBy(); err != nil {
		return fmt.Errorf("--standby: %w", err)
	}
	return nil
}

// StandbyConfig sets up a Standby.
type StandbyConfig struct {
	// Host must have an object store if its folder is a standby's.
	Host    *host.Host
	Cluster *cluster.Cluster
	// Source is the cluster to follow. It defaults to the only one that ships to the store.
	Source string
	Now    func() time.Time
	Logger *slog.Logger
}

// Standby follows a cluster until it is promoted. It is safe for concurrent use.
type Standby struct {
	follower
	config StandbyConfig
	ctx    context.Context
	cancel context.CancelFunc

	mu       sync.Mutex // held for a promotion
	stopWork func()
}

// NewStandby starts nothing.
func NewStandby(config StandbyConfig) *Standby {
	s := &Standby{follower: follower{config.Host, config.Cluster}, config: config, stopWork: func() {}}
	s.ctx, s.cancel = context.WithCancel(context.Background())
	return s
}

// Start must follow the Cluster's. On a node that is no standby, it only writes a fence that a promotion could not.
func (s *Standby) Start() {
	switch id := s.host.Folder().Identity(); {
	case id.Standby:
		s.stopWork = run(s.follow)
	case id.OwesFence && s.host.Objects() != nil:
		s.stopWork = run(s.fenceLater)
	}
}

// Stop must come before the Cluster's. It may be repeated.
func (s *Standby) Stop() {
	s.cancel()
	s.mu.Lock()
	defer s.mu.Unlock()
	s.stopWork()
}

func (s *Standby) follow(ctx context.Context) {
	warn := warner(s.config.Logger, "the standby cannot catch up; will try again")
	for wait := time.Duration(0); pause.For(ctx, wait, nil); {
		err := s.chooseSource(ctx)
		if err == nil {
			_, err = s.round(ctx)
		}
		// Damage costs a listing or a download each time.
		if warn(ctx, err); errors.Is(err, shipment.ErrDamaged) {
			wait = min(max(2*wait, followEvery), time.Minute)
		} else {
			wait = followEvery
		}
	}
}

func (s *Standby) chooseSource(ctx context.Context) (err error) {
	if s.host.Folder().Identity().Source != "" {
		return nil
	}
	source := s.config.Source
	if source == "" {
		source, err = shipment.Find(ctx, s.host.Objects(), false)
	} else {
		// A mistyped id must not bind the folder.
		_, err = shipment.Group{Objects: s.host.Objects(), Cluster: source}.Head(ctx)
	}
	if err != nil {
		return err
	}
	s.config.Logger.Info("following a cluster through the object store", "source", source)
	return s.host.Folder().Follow(source)
}

func (s *Standby) round(ctx context.Context) (progress, error) {
	reached, err := s.each(ctx, s.catchUp)
	if err == nil && reached.at != 0 {
		s.config.Cluster.NoteFollowed(time.Unix(0, reached.at))
	}
	return reached, err
}
