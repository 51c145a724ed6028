<template>
  <div class="picture">
    <img :src="source" :class="name" :alt="name" :style="{ cursor: near < 0 ? '' : 'pointer' }"
      @mousemove="point" @mouseleave="near = -1" @click="point($event); near < 0 || pick(near)">
    <div v-if="places[near]" role="tooltip"
      :style="{ left: 100 * places[near][0] + '%', top: 100 * places[near][1] + '%' }"
    >{{ names[near] }}</div>
  </div>
</template>

<script>
module.exports = {
  data() {
    return { near: -1 };
  },
  methods: {
    point({ offsetX, offsetY, target: { width, height } }) {
      const reach = 20;
      const distances = this.places.map(([x, y]) =>
        Math.hypot(x * width - offsetX, y * height - offsetY));
      this.near = distances.indexOf(Math.min(reach, ...distances));
    },
  },
};
</script>
