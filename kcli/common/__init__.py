"""What every layer uses: errors, time, results that come later, files and text."""
