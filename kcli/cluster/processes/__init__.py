"""Starting, finding and ending the processes of nodes, and reading their logs."""
