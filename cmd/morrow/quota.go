package main

import (
	morrowv1 "github.com/morrow/morrow/proto/morrow/v1"
)

type quotaCommands struct {
	List quotaListCommand `cmd:"" aliases:"ls" help:"List the tenants and namespaces that have a quota."`
	Put  quotaPutCommand  `cmd:"" help:"Set or remove a quota."`
}

func (p page) quotas(all ...*morrowv1.Quota) {
	p.row("SCOPE", "HELD", "MAX PENDING")
	for _, quota := range all {
		p.row(quota.Scope, number(quota.Held), number(quota.MaxPending))
	}
}

type quotaListCommand struct{}

func (*quotaListCommand) Run(s *session) error {
	response, err := call(s, s.admin.ListQuotas, &morrowv1.ListQuotasRequest{})
	if err != nil {
		return err
	}
	return s.show(response, func(p page) { p.quotas(response.Quotas...) })
}

type quotaPutCommand struct {
	Scope      string `arg:"" help:"A tenant, or tenant/namespace."`
	MaxPending int64  `required:"" placeholder:"N" help:"Refuse to hold more messages. 0 removes the quota."`
}

func (*quotaPutCommand) Help() string {
	return "Messages that are held already stay.\n\n  morrow quota put shop/mail --max-pending 1000000"
}

func (c *quotaPutCommand) Run(s *session) error {
	quota, err := call(s, s.admin.PutQuota, &morrowv1.PutQuotaRequest{Scope: c.Scope, MaxPending: c.MaxPending})
	if err != nil {
		return err
	}
	return s.show(quota, func(p page) { p.quotas(quota) })
}
