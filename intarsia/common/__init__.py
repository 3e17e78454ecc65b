"""What every part may use: settings, arrays, boxes, colours, files and threads."""
