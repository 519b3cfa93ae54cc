watchLabels();
watchView();
watchControls();
watchPlaces();
document.querySelectorAll("#player").forEach(watchPlayer);
restore(history.state ?? DEFAULTS);
