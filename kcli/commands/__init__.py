"""The command line: a module for each tool, on a small framework.

`tools` has the table of tools. In `framework`, `parsing` reads flags as Kafka's tools do, `checks`
refuses flags that do not go together, `options` has the flags that tools share, and `exits` turns
what a tool raises into a message and an exit status. `connecting` finds the cluster, and `output`
writes. A tool looks like this:

    @tool(examples=["kafka-things --list", "kafka-things --delete --thing a"])
    @connection_options()
    @flag("--list", "list_", is_flag=True, help="List the things.")
    @flag("--delete", is_flag=True, help="Delete a thing.")
    @flag("--thing", older=["--item"], metavar="NAME", help="The thing to delete.")
    @output_option
    def command(list_: bool, delete: bool, thing: str | None, out: Renderer) -> None:
        '''List and delete things.'''
        exactly_one("--list", "--delete")
        only_with("--thing", "--delete")
        with AdminClient(client_properties()) as admin:
            names = admin.things()
        out.show(plain=names, tables=[Table(["THING"], [[n] for n in names])], data=names)

It fails by raising `KcliError` (status 1) or `click.UsageError` (status 2). One that goes on past
its failures ends with `exit_if_any(failures)`.
"""
