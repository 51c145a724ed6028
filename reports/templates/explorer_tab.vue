<template>
  <span></span>
</template>

<script>
module.exports = {
  mounted() {
    // A duplicated tab inherits the storage, so every load takes a new name.
    const before = sessionStorage.getItem("explorer") || "";
    sessionStorage.setItem("explorer", crypto.randomUUID());
    this.known([before, sessionStorage.getItem("explorer")]);
  },
};
</script>
